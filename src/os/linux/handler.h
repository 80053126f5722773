/* What every signal handler needs. */
#ifndef TARN_OS_LINUX_HANDLER_H
#define TARN_OS_LINUX_HANDLER_H

#include <signal.h>

/* QEMU 7 enters a handler with a misaligned stack. */
#ifdef __x86_64__
#define SIGNAL_HANDLER __attribute__((force_align_arg_pointer))
#else
#define SIGNAL_HANDLER
#endif

#endif
