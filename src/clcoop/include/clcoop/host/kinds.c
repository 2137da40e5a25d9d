// Part of host.c: the kinds of structure, and the calls that make them.

enum { LIST, RAGGED, ARENA, HEAP, GRID, WORKLIST, SET, MAP };

static const structure_kind kinds[] = {
    [LIST] = {"list", "LIST", FIRST_TURN, lay_out_list, check_list, .after_finish = take_next_state,
              .has_sequence = true, .has_view = true},
    [RAGGED] = {"ragged structure", "RAGGED", SECOND_TURN, lay_out_ragged, check_rows,
                .before_launch = forget_owners, .counts_work_items = true},
    [ARENA] = {"arena", "ARENA", SECOND_TURN, lay_out_arena, check_arena, .has_view = true},
    [HEAP] = {"heap", "HEAP", SECOND_TURN, lay_out_heap, check_heap, .has_view = true},
    [GRID] = {"grid", "GRID", GRID_TURN, lay_out_grid, check_grid,
              .before_launch = take_next_barrier},
    [WORKLIST] = {"worklist", "WORKLIST", GRID_TURN, lay_out_worklist, check_worklist,
                  .before_launch = take_next_barrier, .before_extend = restart_rounds,
                  .has_sequence = true},
    [SET] = {"set", "SET", SECOND_TURN, lay_out_table, check_table, .report = report_table,
             .after_clear = clear_table},
    [MAP] = {"map", "MAP", SECOND_TURN, lay_out_table, check_table, .report = report_table,
             .after_clear = clear_table, .has_values = true},
};

#define WANTED(number, ...) ((coop_host_structure){.kind = &kinds[number], __VA_ARGS__})

coop_host_result coop_host_list_init(coop_host *host, size_t item_bytes, cl_ulong capacity,
                                     coop_host_structure **list) {
    return create(host, WANTED(LIST, .item_bytes = item_bytes, .capacity = capacity), list);
}

coop_host_result coop_host_ragged_init(coop_host *host, size_t item_bytes, cl_ulong rows,
                                       cl_ulong capacity, coop_host_structure **ragged) {
    coop_host_structure wanted = WANTED(RAGGED, .item_bytes = item_bytes, .capacity = capacity);
    COOP__ROWS(wanted.ragged) = (cl_uint)least(rows, UINT32_MAX);
    return create(host, wanted, ragged);
}

coop_host_result coop_host_set_init(coop_host *host, const char *key_format, cl_ulong capacity,
                                    unsigned flags, coop_host_structure **set) {
    coop_host_structure wanted = WANTED(SET, .capacity = capacity, .table.key_format = key_format);
    wanted.table.shape.is_numbered = (flags & COOP_HOST_NUMBERED) != 0;
    return create(host, wanted, set);
}

coop_host_result coop_host_map_init(coop_host *host, const char *key_format, size_t value_bytes,
                                    const void *initial, cl_ulong capacity,
                                    coop_host_structure **map) {
    coop_host_structure wanted = WANTED(MAP, .capacity = capacity, .table.key_format = key_format,
                                        .table.value_bytes = value_bytes, .table.initial = initial);
    return create(host, wanted, map);
}

coop_host_result coop_host_arena_init(coop_host *host, cl_ulong nbytes,
                                      coop_host_structure **arena) {
    return create(host, WANTED(ARENA, .capacity = nbytes), arena);
}

coop_host_result coop_host_heap_init(coop_host *host, cl_ulong nbytes, coop_host_structure **heap) {
    return create(host, WANTED(HEAP, .capacity = nbytes), heap);
}

coop_host_result coop_host_grid_init(coop_host *host, double timeout, cl_uint max_groups,
                                     coop_host_structure **grid) {
    return create(host, WANTED(GRID, .timeout = timeout, .grid.most_groups = max_groups), grid);
}

coop_host_result coop_host_worklist_init(coop_host *host, size_t item_bytes, cl_ulong capacity,
                                         double timeout, cl_uint max_groups,
                                         coop_host_structure **worklist) {
    coop_host_structure wanted = WANTED(WORKLIST, .item_bytes = item_bytes, .capacity = capacity,
                                        .timeout = timeout, .grid.most_groups = max_groups);
    return create(host, wanted, worklist);
}
