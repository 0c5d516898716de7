/* type_containers.h: how the containers of libstdc++, libc++ and Rust keep their elements. Their pointers are
 * declared as pointers to a base class or to bytes, so debug information alone does not say. */
#pragma once

#include "holders/type_shapes.h"

/* Whether the type is the part of a container that decides what the pointers inside it mean. */
bool mt_container_is_known(const struct mt_type *type);

/* The claim of a container's word. With a NULL `member`, this asks whether the container decides it without a
 * look at its members, and MT_SHAPE_NONE means no. */
struct mt_claim mt_container_claim(struct mt_shapes *shapes, const struct mt_type *container,
                                   const struct mt_member *member);

/* Whether it is a node or the like, which only its container may name. */
bool mt_container_is_internal(const struct mt_type *type);
