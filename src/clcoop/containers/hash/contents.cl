// Copies a table's keys and values to two arrays. A scan counts the keys in blocks of slots.
//
// It takes the blocks in a scattered order. If it followed the hashes, a program that erased the
// first keys of each copy would drive the others together, and searches would grow without bound.
#include "generated.h"
#include "job.cl"

typedef uint op_value;
#define op_combine(a, b) ((a) + (b))
#define op_identity() 0
#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

typedef struct {
    coop__table table;
    ulong size, step; // in blocks
    keys_view keys;
    x_view x;
} contents_job;

#define FOR_EACH_KEY(job, index, slot)                                                             \
    for (uint slot = (uint)((index) * (job)->step % (job)->size) * BLOCK_SLOTS,                    \
              end = min(slot + BLOCK_SLOTS, (job)->table.shape->slots);                            \
         slot < end; slot++)                                                                       \
        if (*coop__slot_at(&(job)->table, slot) > COOP__TOMBSTONE)

COOP__INLINE uint contents_load(const contents_job *job, ulong index) {
    uint keys = 0;
    FOR_EACH_KEY (job, index, slot)
        keys++;
    return keys;
}

COOP__INLINE void copy_slot(const contents_job *job, uint slot, uint place) {
    key_bits held = {coop__key_in(&job->table, slot)};
    *(global given_key *)keys_at(&job->keys, place) = held.given;
    copy_value(x_at(&job->x, place), coop__value_at(&job->table, slot));
}

COOP__INLINE void contents_store(const contents_job *job, ulong index, uint keys_so_far) {
    const coop__table *table = &job->table;
    FOR_EACH_KEY (job, index, slot)
        copy_slot(job, slot,
                  table->shape->is_numbered ? *coop__number_at(table, slot) : --keys_so_far);
}

#define COOP__PASS_NAME contents
#define COOP__PASS_PARAMETERS                                                                      \
    TABLE_PARAMETERS(own), ulong blocks, ulong step, VIEW_PARAMETERS(keys), VIEW_PARAMETERS(x)
#define COOP__PASS_JOB {TABLE_OF(own, VALUE_BYTES, true), blocks, step, VIEW_OF(keys), VIEW_OF(x)}
#define COOP__PASS_OUTPUT keys
#include <clcoop/private/tiles/scan_steps.h>
#include <clcoop/private/tiles/ordered.h>
