/* What the compiler and the core offer. Define EK_PORTABLE to use the plain C kernels on any core. */
#ifndef EK_PLATFORM_H
#define EK_PLATFORM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) && !defined(EK_PORTABLE) && !defined(__ARM_BIG_ENDIAN)
#if defined(__ARM_FEATURE_MVE)
#include <arm_mve.h>
#define EK_HELIUM 1
#if __ARM_FEATURE_MVE & 2
#define EK_HELIUM_FLOAT 1
#endif
#elif defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define EK_DSP 1
#endif
#endif

#ifndef EK_HELIUM
#define EK_HELIUM 0
#endif
#ifndef EK_HELIUM_FLOAT
#define EK_HELIUM_FLOAT 0
#endif
#ifndef EK_DSP
#define EK_DSP 0
#endif

/* Placement of constants and of hot code, such as __attribute__((section(".itcm_text"))). Empty by default. */
#ifndef EK_PLACE_CONSTANTS
#define EK_PLACE_CONSTANTS
#endif
#ifndef EK_PLACE_CODE
#define EK_PLACE_CODE
#endif

/* gcc would copy a kernel for each layer that calls it with other constants. */
#if defined(__GNUC__) && !defined(__clang__)
#define EK_ONE_COPY __attribute__((noclone))
#else
#define EK_ONE_COPY
#endif

/* At -O3 clang spends many bytes of flash for few instructions. EK_ROLLED goes before a loop that it would unroll,
   and EK_UNSPECIALIZED before a function that it would copy for each caller. */
#if defined(__clang__) && defined(__thumb__)
#define EK_ROLLED _Pragma("clang loop unroll(disable)")
#define EK_UNSPECIALIZED __attribute__((used))
#else
#define EK_UNSPECIALIZED
#define EK_ROLLED
#endif

#if defined(__GNUC__)
#define EK_ALIGNED __attribute__((aligned(16)))
#define EK_INLINE static inline __attribute__((always_inline, unused))
#define EK_FUNCTION static __attribute__((noinline, unused)) EK_ONE_COPY EK_PLACE_CODE
#else
#define EK_ALIGNED
#define EK_INLINE static inline
#define EK_FUNCTION static
#endif

#endif
