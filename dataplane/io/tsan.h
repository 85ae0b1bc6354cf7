/*
 * Tells ThreadSanitizer what it cannot see: a frame changes threads through DPDK's rings, whose
 * barriers are assembly. Each frame is marked alone, so nothing else is taken to be in order. In
 * other builds this is nothing. Any thread.
 */
#pragma once

#include <rte_mbuf.h>

#ifdef __SANITIZE_THREAD__
void tsan_give_up(struct rte_mbuf *const *frames, uint32_t count);
void tsan_take_over(struct rte_mbuf *const *frames, uint32_t count);
#else
#define tsan_give_up(frames, count) ((void)0)
#define tsan_take_over(frames, count) ((void)0)
#endif
