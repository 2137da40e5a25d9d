// Part of passes.cl, for any segments and any GPU: each pass takes three launches, and no group
// waits.
//
// Long segments are cut into spans of SPAN_TILES tiles, and all spans together into sections. The
// first launch counts the digits of each section, and notes the counts before each span in it. The
// second adds the sections up. The third then has the counts before any span, and so of any
// segment.
#define SPAN_ITEMS ((ulong)SPAN_TILES * TILE_ITEMS)

typedef struct {
    ulong start, end; // of its segment
    ulong first_span; // of the same
} span_owner;

typedef struct {
    global span_owner *owners; // for each span, if there are offsets
    global uint *in_section;   // [span][digit]
    global ulong *sections;    // [section][digit], and one more row for the total
    uint span_count, section_count, section_spans;
} count_table;

#define TABLE_PARAMETERS                                                                           \
    global key_survey *survey, global span_owner *owners, global uint *in_section,                 \
        global ulong *sections, uint section_count
#define TABLE_OF(job) table_of(job, survey, owners, in_section, sections, section_count)

COOP__INLINE ulong spans_in(ulong length) {
    return (length + SPAN_ITEMS - 1) / SPAN_ITEMS;
}

COOP__INLINE count_table table_of(const sort_job *job, TABLE_PARAMETERS) {
    const segment_list *rows = &job->segments;
    uint spans = HAS_OFFSETS ? survey->span_count
                             : rows->count * spans_in(min(rows->row_length, rows->size));
    count_table table = {owners, in_section,    sections,
                         spans,  section_count, (spans + section_count - 1) / section_count};
    return table;
}

COOP__INLINE span_owner owner_of(const sort_job *job, const count_table *table, uint span) {
    if (HAS_OFFSETS)
        return table->owners[span];
    uint row_spans = spans_in(job->segments.row_length), row = span / row_spans;
    span_owner owner = {segment_start(&job->segments, row), segment_start(&job->segments, row + 1),
                        row * row_spans};
    return owner;
}

COOP__INLINE ulong start_of_span(span_owner owner, uint span) {
    return min(owner.start + (span - owner.first_span) * SPAN_ITEMS, owner.end);
}

// Gives spans to the segments that short.cl leaves.
TILE_KERNEL list_spans(SORT_PARAMETERS, TABLE_PARAMETERS) {
    const sort_job job = SORT_JOB;
    for (ulong segment = get_global_id(0); segment < job.segments.count;
         segment += get_global_size(0)) {
        span_owner owner = {segment_start(&job.segments, segment),
                            segment_start(&job.segments, segment + 1), 0};
        if (owner.end - owner.start <= SHORT_ITEMS)
            continue;
        uint spans = spans_in(owner.end - owner.start);
        owner.first_span = atomic_add(&survey->span_count, spans);
        for (uint span = 0; span < spans; span++)
            owners[owner.first_span + span] = owner;
    }
}

// A group for each section. That of pass 0 always runs, since it is also the survey.
TILE_KERNEL count_sections(SORT_PARAMETERS, TABLE_PARAMETERS, uint number) {
    COOP_LOCAL uint counts[COOP_DIGITS + 1];
    const sort_job job = SORT_JOB;
    const count_table table = TABLE_OF(&job);
    const sort_pass pass = pass_of(&job, number == 0 ? 1 : needed_passes(&job, survey), number);
    if (!pass.is_needed || table.span_count == 0)
        return;
    key_spread spread = new_spread(&job);
    FOR_EACH_DIGIT (digit)
        counts[digit] = 0;
    uint first_span = get_group_id(0) * table.section_spans;
    for (uint span = first_span; span < min(first_span + table.section_spans, table.span_count);
         span++) {
        FOR_EACH_DIGIT (digit)
            in_section[(ulong)span * COOP_DIGITS + digit] = counts[digit];
        span_owner owner = owner_of(&job, &table, span);
        ulong first = start_of_span(owner, span);
        group_barrier(); // the counts so far have been noted
        count_tile(&job, &pass, first, start_of_span(owner, span + 1) - first, counts, &spread);
        group_barrier(); // all have counted
    }
    extra_barrier();
    FOR_EACH_DIGIT (digit)
        sections[get_group_id(0) * COOP_DIGITS + digit] = counts[digit];
    if (number == 0)
        report_spread(survey, &spread);
}

// A group takes SUMMED_DIGITS of the columns, and each work-item a part of one.
TILE_KERNEL sum_sections(SORT_PARAMETERS, TABLE_PARAMETERS, uint number) {
    COOP_LOCAL ulong part_sums[GROUP_SIZE];
    const sort_job job = SORT_JOB;
    if (!(needed_passes(&job, survey) >> number & 1) || TABLE_OF(&job).span_count == 0)
        return;
    const uint id = get_local_id(0), parts = GROUP_SIZE / SUMMED_DIGITS;
    uint part = id / SUMMED_DIGITS, each = (section_count + parts - 1) / parts;
    uint first = part * each, end = min(first + each, section_count);
    global ulong *column = sections + get_group_id(0) * SUMMED_DIGITS + id % SUMMED_DIGITS;
    ulong sum = 0;
    for (uint section = first; section < end; section++)
        sum += column[section * COOP_DIGITS];
    part_sums[id] = sum;
    group_barrier(); // everyone sees the parts' sums
    sum = 0;
    for (uint earlier = id % SUMMED_DIGITS; earlier < id; earlier += SUMMED_DIGITS)
        sum += part_sums[earlier];
    for (uint section = first; section < end; section++) {
        ulong count = column[section * COOP_DIGITS];
        column[section * COOP_DIGITS] = sum;
        sum += count;
    }
    if (part == parts - 1)
        column[section_count * COOP_DIGITS] = sum;
}

COOP__INLINE ulong count_before(const count_table *table, uint span, uint digit) {
    if (span == table->span_count)
        return table->sections[table->section_count * COOP_DIGITS + digit];
    return table->sections[span / table->section_spans * COOP_DIGITS + digit] +
           table->in_section[(ulong)span * COOP_DIGITS + digit];
}

// Sets each target to where the span's first item of that digit goes.
COOP__INLINE void aim_span(const count_table *table, span_owner owner, uint span,
                           COOP_LOCAL tile_scratch *scan, COOP_LOCAL INDEX_WORD *targets) {
    uint end_span = owner.first_span + spans_in(owner.end - owner.start);
    FOR_EACH_DIGIT (digit)
        targets[digit] =
            count_before(table, end_span, digit) - count_before(table, owner.first_span, digit);
    group_barrier(); // each digit has its count in the segment
    sum_counts(scan, targets, COOP_DIGITS, GROUP_SIZE);
    group_barrier(); // and now its start there
    FOR_EACH_DIGIT (digit)
        targets[digit] += owner.start + count_before(table, span, digit) -
                          count_before(table, owner.first_span, digit);
}

PASS_KERNEL scatter(SORT_PARAMETERS, TABLE_PARAMETERS, uint number) {
    COOP_LOCAL pass_scratch scratch;
    COOP_LOCAL tile_scratch scan;
    const sort_job job = SORT_JOB;
    const count_table table = TABLE_OF(&job);
    const sort_pass pass = pass_of(&job, needed_passes(&job, survey), number);
    if (!pass.is_needed || !HAS_GROUP_SIZE())
        return;
    for (uint span = get_group_id(0); span < table.span_count; span += get_num_groups(0)) {
        span_owner owner = owner_of(&job, &table, span);
        ulong end = start_of_span(owner, span + 1);
        aim_span(&table, owner, span, &scan, scratch.targets);
        held_tile tile;
        tile.segment_start = owner.start;
        for (tile.first = start_of_span(owner, span); tile.first < end; tile.first += TILE_ITEMS) {
            tile.length = (uint)min(end - tile.first, (ulong)TILE_ITEMS);
            read_tile(&job, &pass, &scratch, &tile);
            FOR_EACH_DIGIT (digit)
                scratch.targets[digit] -= scratch.ranking.coop__starts[digit];
            order_tile(&job, &pass, &scratch, &tile);
            group_barrier(); // the staged keys have been read
            write_tile(&job, &pass, &scratch, &tile);
            group_barrier(); // the scratch has been read, and may be reused
            FOR_EACH_DIGIT (digit)
                scratch.targets[digit] += scratch.ranking.coop__starts[digit + 1];
        }
        extra_barrier();
    }
    extra_barrier();
}
