/* The brackets around the declarations in each of Tarn's headers. */
#ifndef TARN_API_H
#define TARN_API_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
#define TARN_LINKAGE_BEGIN extern "C" {
#define TARN_LINKAGE_END }
#else
#define TARN_LINKAGE_BEGIN
#define TARN_LINKAGE_END
#endif

#ifdef __GNUC__
#define TARN_API_BEGIN TARN_LINKAGE_BEGIN _Pragma("GCC visibility push(default)")
#define TARN_API_END _Pragma("GCC visibility pop") TARN_LINKAGE_END
#define TARN_LIKELY(condition) __builtin_expect(!!(condition), 1)
#else
#define TARN_API_BEGIN TARN_LINKAGE_BEGIN
#define TARN_API_END TARN_LINKAGE_END
#define TARN_LIKELY(condition) (condition)
#endif

#endif
