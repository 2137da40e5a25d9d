// Part of gpu_scan.cl: a column's part learns the total of its earlier ones within the launch.
//
// A tile has too many columns for a wave to look back through each. So totals form a tree: a record
// of level 0 is a part's total, and one of each next level combines FAN_OUT of the last. A part
// needs at most FAN_OUT records of each level, which one work-item loads at once. No part waits for
// another's prefix, and floats round the same at every run.
//
// No group relies on another. Whoever misses a record for long works it out, to the same bits.

#define COOP__PASS_NAME column
#define COOP__PASS_OP op
#include <clcoop/private/tiles/records.h>
#include <clcoop/private/tiles/end_pass.h>

#define FAN_OUT (1u << LEVEL_BITS)

typedef struct {
    tile_records words;
    ulong column, columns;
} column_records;

COOP__INLINE column_records records_of(const column_list *columns, ulong column,
                                       global ulong *words, ulong stamp) {
    column_records records = {
        {words + HEADER_BYTES / sizeof(ulong), stamp << STAMP_SHIFT}, column, columns->count};
    return records;
}

// Each record follows those that it combines, as in a walk of the tree in post-order. Those of all
// columns lie side by side.
COOP__INLINE tile_records record_at(const column_records *records, uint level, uint number) {
    uint last_part = ((number + 1) << LEVEL_BITS * level) - 1, row = level;
#pragma unroll
    for (uint earlier = 0; earlier < LEVELS; earlier++)
        row += last_part >> LEVEL_BITS * earlier;
    tile_records at = records->words;
    at.words += (row * records->columns + records->column) * op_WORDS;
    return at;
}

COOP__INLINE bool read_record(const column_records *records, uint level, uint number,
                              op_value *total) {
    return column_read_part(record_at(records, level, number), 0, PART_TOTAL, total);
}

COOP__INLINE void write_record(const column_records *records, uint level, uint number,
                               op_value total) {
    column_write_part(record_at(records, level, number), 0, PART_TOTAL, total);
}

COOP__INLINE void offer_part(const column_records *records, uint part, op_value total) {
    write_record(records, 0, part, total);
#if IS_IN_PLACE
    coop_fence(); // so that whoever sees one of the part's results sees its total too
#endif
}

// False if one of the `count` records from `first` on is missing.
COOP__INLINE bool combine_records(const column_records *records, uint level, uint first, uint count,
                                  op_value *total) {
    op_value each[FAN_OUT];
    bool are_there = true;
#pragma unroll
    for (uint next = 0; next < FAN_OUT; next++) {
        each[next] = op_identity();
        if (next < count)
            are_there &= read_record(records, level, first + next, each + next);
    }
    *total = op_identity();
#pragma unroll
    for (uint next = 0; next < FAN_OUT; next++)
        if (are_there)
            *total = op_combine(*total, each[next]);
    return are_there;
}

// A whole part's total, combined in its own group's order.
COOP__INLINE op_value total_from_items(const scan_job *job, uint part) {
    op_value total = op_identity();
#pragma unroll 1
    for (uint member = 0; member < TEAM_SIZE; member++) {
        op_value run = op_identity();
#pragma unroll 1
        for (uint item = 0; item < STEP_ITEMS; item++)
            run = op_combine(
                run, scan_load(job, part * (ulong)PART_LENGTH + member * STEP_ITEMS + item));
        total = op_combine(total, run);
    }
#if IS_IN_PLACE
    coop_fence(); // the items are read before the record is looked for again
#endif
    return total;
}

// Fills in what is missing of those records, and of all below them.
COOP__INLINE void fill_in(const scan_job *job, const column_records *records, uint top, uint first,
                          uint count) {
#pragma unroll 1
    for (uint level = 0; level <= top; level++) {
        uint bits = LEVEL_BITS * (top - level);
#pragma unroll 1
        for (uint number = first << bits; number < (first + count) << bits; number++) {
            op_value total;
            if (read_record(records, level, number, &total))
                continue;
            total = level ? op_identity() : total_from_items(job, number);
#pragma unroll 1
            for (uint next = 0; level && next < FAN_OUT; next++) {
                op_value lower;
                read_record(records, level - 1, number * FAN_OUT + next, &lower);
                total = op_combine(total, lower);
            }
            // In place, its own group may have replaced the items meanwhile. Its record then stays.
            column_fill_in_total(record_at(records, level, number), 0, total);
        }
    }
}

// The total of the records of one level that `part` needs. Their numbers are its digits when it is
// written with those from 1 to FAN_OUT. So the first part to need all FAN_OUT of some records can
// write the one above them before any needs that.
COOP__INLINE op_value look_back(const column_list *columns, const column_records *records,
                                uint part, uint level) {
    uint end = part;
    bool is_first = true;
    for (uint lower = 0; lower < level && end > 0; lower++) {
        is_first &= (end - 1) % FAN_OUT == 0;
        end = (end - 1) / FAN_OUT;
    }
    op_value total = op_identity();
    if (end == 0)
        return total;
    uint first = (end - 1) / FAN_OUT * FAN_OUT, count = end - first;
    // The turn after a fill finds all records.
    for (uint turn = 0; turn <= PATIENCE + 1; turn++) {
        if (combine_records(records, level, first, count, &total))
            break;
        if (turn == PATIENCE) {
            const scan_job job = column_at(columns, records->column);
            fill_in(&job, records, level, first, count);
        }
    }
    if (is_first && count == FAN_OUT)
        write_record(records, level + 1, first / FAN_OUT, total);
    return total;
}

// While this group waits, a later one's items keep the memory busy.
COOP__INLINE void prefetch_later_tile(const column_list *columns, uint strips) {
#if PREFETCH_GROUPS > 0 && x_columns_RANK == 0
    const uint line_columns = COOP_LINE_BYTES / sizeof(x_stored);
    const uint lines = (TEAMS + line_columns - 1) / line_columns,
               rows = max(line_columns / TEAMS, 1u);
    team_place later = place_of((uint)get_group_id(0) + PREFETCH_GROUPS, strips);
    for (uint line = get_local_id(0); line < PART_LENGTH / rows * lines; line += GROUP_SIZE) {
        ulong column = later.first_column + line % lines * line_columns;
        ulong index = later.part * (ulong)PART_LENGTH + line / lines * rows;
        const scan_job job = column_at(columns, column);
        if (column < columns->count && index < job.size)
            coop_prefetch(x_at(&job.x, index));
    }
#endif
}
