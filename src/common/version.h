#pragma once

#define MT_VERSION "1.0.0"
