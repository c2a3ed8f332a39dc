/* What the compiler and the core offer. Define EK_PORTABLE to use the portable C kernels on any core. */
#ifndef EK_PLATFORM_H
#define EK_PLATFORM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Whether the compiler takes gcc's attributes and inline assembly. */
#if defined(__GNUC__) || defined(__clang__)
#define EK_GNU 1
#else
#define EK_GNU 0
#endif

#if defined(__has_attribute)
#define EK_HAS_ATTRIBUTE(name) __has_attribute(name)
#else
#define EK_HAS_ATTRIBUTE(name) 0
#endif

#if !defined(EK_PORTABLE) && !defined(__ARM_BIG_ENDIAN)
#if EK_GNU && defined(__ARM_FEATURE_MVE)
#include <arm_mve.h>
#define EK_HELIUM 1
#if __ARM_FEATURE_MVE & 2
#define EK_HELIUM_FLOAT 1
#endif
#elif EK_GNU && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define EK_DSP 1
#elif !EK_GNU && (defined(__ARM_FEATURE_MVE) || defined(__ARM_FEATURE_DSP) || defined(__ICCARM__))
#pragma message("edgekit: this compiler gets the slower plain C kernels. Use gcc or clang, or define EK_PORTABLE.")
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

/* Without that option Zephyr turns off the stacking of FP state on interrupts. A handler then inherits the vector
   length of the Helium loop that it interrupted, and faults at the end of its own first low-overhead loop. */
#if EK_HELIUM && defined(__ZEPHYR__) && defined(CONFIG_MULTITHREADING) && !defined(CONFIG_FPU_SHARING)
#error "The Helium kernels need CONFIG_FPU_SHARING=y, even if only one thread uses floats."
#endif

/* Placement of constants and of hot code, such as __attribute__((section(".itcm_text"))). Empty by default. */
#ifndef EK_PLACE_CONSTANTS
#define EK_PLACE_CONSTANTS
#endif
#ifndef EK_PLACE_CODE
#define EK_PLACE_CODE
#endif

/* Goes before every function that this runtime's helpers are inlined into.
   With -mfpu=fpv5-sp-d16, clang announces Helium's floats but drops the half precision that they depend on.
   It would also join neighbouring loads into unaligned ones, which fault where CCR.UNALIGN_TRP is set. */
#if defined(__clang__) && EK_HELIUM_FLOAT
#define EK_FEATURES __attribute__((target("strict-align,fp-armv8d16sp,fullfp16")))
#elif defined(__clang__) && defined(__thumb2__)
#define EK_FEATURES __attribute__((target("strict-align")))
#else
#define EK_FEATURES
#endif

/* Goes before an exported function that runs for every frame. */
#define EK_HOT EK_FEATURES EK_PLACE_CODE

/* gcc would copy a kernel for each layer that calls it with other constants. */
#if defined(__GNUC__) && !defined(__clang__)
#define EK_ONE_COPY __attribute__((noclone))
#else
#define EK_ONE_COPY
#endif

/* At -O3 clang spends many bytes of flash for few instructions. EK_ROLLED goes before a loop that it would unroll. */
#if defined(__clang__) && defined(__thumb__)
#define EK_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define EK_ROLLED
#endif

#if EK_GNU || defined(__ICCARM__)
#define EK_ALIGNED __attribute__((aligned(16)))
#else
#define EK_ALIGNED /* the portable C kernels need only each type's own alignment */
#endif

/* EK_INLINE starts a helper, and EK_FUNCTION a function that is called. At -O0 helpers are called too: inlined there,
   every copy of every variable would take a place of its own on the stack. */
#if EK_GNU && defined(__OPTIMIZE__)
#define EK_INLINE static inline __attribute__((always_inline, unused, no_instrument_function))
#elif EK_GNU
#define EK_INLINE static inline __attribute__((unused, no_instrument_function)) EK_HOT
#elif defined(__ICCARM__)
#define EK_INLINE _Pragma("inline=forced") static inline
#else
#define EK_INLINE static inline
#endif

#if EK_GNU
#define EK_FUNCTION static __attribute__((noinline)) EK_ONE_COPY EK_HOT
#elif defined(__ICCARM__)
#define EK_FUNCTION _Pragma("inline=never") static EK_HOT
#else
#define EK_FUNCTION static EK_HOT
#endif

/* Stops the build where the generator and the runtime disagree. `name` appears in the compiler's message. */
#define EK_STATIC_ASSERT(condition, name) extern char ek_assert_##name[(condition) ? 1 : -1]

#endif
