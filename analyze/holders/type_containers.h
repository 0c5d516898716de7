/* type_containers.h: how the containers of libstdc++, libc++ and Rust keep their elements. Their pointers are
 * declared as pointers to a base class or to bytes, so debug information alone does not say. */
#pragma once

#include "holders/type_shapes.h"

/* Whether the type is the part of a container that decides what the pointers inside it mean. */
bool mt_container_is_known(const struct mt_type *type);

/* The claim of a pointer in such a container. `member` is the pointer itself. */
struct mt_claim mt_container_claim(struct mt_shapes *shapes, const struct mt_type *container,
                                   const struct mt_type_member *member);

/* Returns whether the type is one whose words are known by their offsets, and if so sets the claim. */
bool mt_container_claim_word(struct mt_shapes *shapes, const struct mt_type *type, uint64_t offset,
                             struct mt_claim *claim);

/* Whether it is a node or the like, which only its container may name. */
bool mt_container_is_internal(const struct mt_type *type);
