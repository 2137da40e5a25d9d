// A heap's bookkeeping, for kernels and hosts alike.
//
// A heap is cut into pages. A slab is a page of equal slots, for one size class. A block of more
// than half a page is a run of whole pages. None of the bookkeeping lies among the blocks, and an
// all-zero state is an empty heap.

#define COOP__MOST_PAGES 8192
#define COOP__CLASSES 64
#define COOP__NONE UINT_MAX // as a page or a slot

// A page's owner: 0, a run that starts here, or a slab.
#define COOP__IS_RUN 0x80000000u // beside its number of pages
#define COOP__IS_SLAB 0x40000000u
#define COOP__IS_DIRTY 0x20000000u // the finish kernel must look at it. A run has then been freed
#define COOP__RUN_PAGES(owner) ((owner) & 0xffffu)
#define COOP__SLAB_CLASS(owner) ((owner) & 0xffu)
#define COOP__SERIAL_SHIFT 8 // above the class: 1 for the class's first new slab of this launch
#define COOP__SLAB_SERIAL(owner) ((owner) >> COOP__SERIAL_SHIFT & 0xffffu)

// Each busy word has 128 bytes to itself. heap/marks.h explains the marks.
typedef struct {
    uint upper_counts[4]; // of the marks among each 1,024 pages, in 16 bits each
    int marked;           // of all marks
    uint slabs, live;     // the class's slabs and live slots, when the last launch ended
    uint marked_padding[25];

    uint tickets; // slots of new slabs that this launch has handed out
    uint ticket_padding[31];

    uint slack; // those of them that were taken although older slabs had free slots
    uint slack_padding[31];

    uint lower_counts[COOP__MOST_PAGES / 256]; // of the marks among each 128 pages
    uint marks[COOP__MOST_PAGES / 32];
} coop__size_class;

typedef struct {
    coop__counter count;
    uint padding[30];
} coop__refusals;

typedef struct {
    coop__status status;
    coop__refusals refused[COOP__CLASSES + 1]; // slots of each class, and last the pages of runs

    uint owners[COOP__MOST_PAGES / 32][32];
    uint live_slots[COOP__MOST_PAGES]; // of each slab, when the last launch ended

    uint taken_pages; // never more than are taken
    uint new_slabs;   // of this launch
    uint taken_padding[30];

    uint slab_cursor; // where the next slab is likely to fit, counted from the last page
    uint slab_padding[31];

    uint run_cursor; // where the next run is likely to fit
    uint run_padding[31];

    uint releases; // how often runs have given pages back
    uint no_run;   // a length that did not fit, beside what `releases` was then
    uint release_padding[30];

    uint page_bits[COOP__MOST_PAGES / 16][32];
    coop__size_class classes[COOP__CLASSES];

    uint thread_keys[COOP__THREADS];
    uint thread_cursors[COOP__THREADS][COOP__CLASSES]; // see heap/search_cpu.h
} coop__heap_state; // followed by each page's area, and each class's proposals

// A launch's constants.
typedef uint4 coop__heap_shape;
#define COOP__PAGES(heap) ((heap).shape.s0)
#define COOP__PAGE_SHIFT(heap) ((heap).shape.s1)
#define COOP__CORES(heap) ((heap).shape.s2)
#define COOP__DEBUG_KERNEL(heap) ((heap).shape.s3) // the kernel's number, or 0 outside debug mode

static inline uint coop__class_bytes(uint size_class) {
    uint is_small = size_class < 4; // without a branch, which mixed sizes would mispredict
    return (size_class % 4 + 5 - 4 * is_small) << (size_class / 4 + 3 + is_small);
}

// The words that a page's slots can need, at a bit each. They are read four at a time.
static inline uint coop__slot_words(uint page_shift) {
    return page_shift > 11 ? 1u << (page_shift - 9) : 4;
}

// A page's area has two such sets of words. The rest spreads the areas over a CPU cache's sets.
#define COOP__AREA_PADDING 16
static inline uint coop__area_words(uint page_shift) {
    return 2 * coop__slot_words(page_shift) + COOP__AREA_PADDING;
}

// In debug mode, this ends each block's slot or run.
typedef struct {
    ulong bytes_and_kernel;   // as asked for, and above that the kernel's number
    ulong work_item_and_seal; // the seal is a hash of all the rest
} coop__label;

#define COOP__KERNEL_SHIFT 40
#define COOP__SEAL_SHIFT 48
