// Part of platform.h: waiting for another group, for a bounded time.
//
// Time is counted in ticks, whose rate the host measures. They are those of a clock where the
// device has one, and otherwise the readings that a waiting work-item makes.

// A wait that ends within this many readings neither looks at the clock nor gives up its core.
#define COOP__EAGER_POLLS (COOP__NATIVE ? 256 : 16)

#if COOP__NATIVE && !defined(__x86_64__)
int sched_yield(void); // Intel's runtime takes no registers in assembly, but links the C library
#endif

static inline ulong coop__clock(ulong polls) {
#if COOP__NVIDIA
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(polls));
#elif COOP__NATIVE
    polls = __builtin_readcyclecounter();
#endif
    return polls;
}

// The same, but quick to read, and at a rate that may vary.
static inline ulong coop__cycles(ulong steps) {
#if COOP__NVIDIA
    __asm__ volatile("mov.u64 %0, %%clock64;" : "=l"(steps));
    return steps;
#else
    return coop__clock(steps);
#endif
}

// Lets the core's other hardware thread run.
COOP__OPAQUE void coop__relax(void) {
#if COOP__NATIVE
    __asm__ volatile("pause");
#endif
}

// Offers the core to another thread. If that is the one that is waited for, a wait takes
// microseconds instead of a time slice.
COOP__OPAQUE void coop__yield(void) {
#if COOP__NATIVE && defined(__x86_64__)
    long call = 24; // Linux's sched_yield
    __asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11", "memory");
#elif COOP__NATIVE
    sched_yield();
#endif
}

// Stays off a counter while `updates` more are due, since readings of it would queue among them.
static inline void coop__stand_back(uint updates) {
#if COOP__NVIDIA
    if (updates > 200)
        __asm__ volatile("nanosleep.u32 %0;" : : "r"(updates / 2));
#endif
}

typedef struct {
    ulong polls, last_tick, ticks;
} coop__wait; // starts as zeros

// Call it after each reading that was in vain. It is false once `limit` ticks have passed. One
// step counts for an eighth at most, so that a program which was suspended goes on afterwards.
static inline bool coop__wait_on(coop__wait *wait, ulong limit) {
    if (++wait->polls < COOP__EAGER_POLLS) {
        coop__relax();
        return true;
    }
    coop__yield();
    ulong now = coop__clock(wait->polls);
    if (wait->polls > COOP__EAGER_POLLS)
        wait->ticks += min(sub_sat(now, wait->last_tick), limit / 8 + 1);
    wait->last_tick = now;
    return wait->ticks < limit;
}
