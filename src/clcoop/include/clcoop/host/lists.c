// Part of host.c: lists.

enum { LIST_STRIPES = 64 };

static coop_host_result lay_out_list(coop_host_structure *list) {
    coop_host *host = list->host;
    TRY(check_capacity(list, 1, UINT64_MAX));
    cl_ulong size = most(list->capacity, 1) * list->item_bytes; // a bad index reads the first item
    list->read_bytes = sizeof(coop__status);
    list->zeroed_bytes = sizeof(coop__list_state) + LIST_STRIPES * sizeof(coop__stripe);
    TRY(add_buffer(list, size, &list->items));
    TRY(add_buffer(list, size, &list->list.stripes));
    TRY(add_buffer(list, list->zeroed_bytes, &list->state));
    TRY(add_buffer(list, list->zeroed_bytes, &list->list.next_state));
    TRY(add_buffer(list, list->zeroed_bytes, &list->list.blank_state));
    COOP__CAPACITY(list->list.shape) = list->capacity;
    COOP__STRIPE_COUNT(list->list.shape) = list->list.stripe_count = LIST_STRIPES;
    COOP__STRIPE_ROOM(list->list.shape) = list->capacity / LIST_STRIPES;
    list->finish_args = list->args =
        (arg_list){{COOP_HOST_VALUE(list->items), COOP_HOST_VALUE(list->list.stripes),
                    COOP_HOST_VALUE(list->state), COOP_HOST_VALUE(list->errors),
                    COOP_HOST_VALUE(list->list.shape)}};
    coop_host_arg further[] = {
        COOP_HOST_VALUE(list->list.next_state), COOP_HOST_VALUE(list->list.blank_state),
        COOP_HOST_VALUE(list->list.stripe_count), COOP_HOST_VALUE(list->list.item_words)};
    memcpy(&list->finish_args.each[length_of(&list->args)], further, sizeof further);

    // Items are copied in the largest words that divide them.
    static const char *const words[] = {"uchar", "ushort", "uint", "uint2", "uint4"};
    unsigned shift = bit_length(least(list->item_bytes & (~list->item_bytes + 1), 16)) - 1;
    list->list.item_words = (cl_uint)(list->item_bytes >> shift);
    TRY(add_finish_kernel(list, "list", host->path & NVIDIA ? 256 : 64, words[shift]));
    cl_ulong groups = least((cl_ulong)host->compute_units * (host->is_cpu ? 4 : 64),
                            size / (host->is_cpu ? 1 << 18 : 8192));
    list->finish_size[0] *= most(groups / LIST_STRIPES, 1);
    list->finish_size[1] = LIST_STRIPES;
    return COOP_HOST_OK;
}

static void take_next_state(coop_host_structure *list) {
    cl_mem earlier = list->state;
    list->state = list->list.next_state;
    list->list.next_state = earlier;
}

static coop_host_result check_list(coop_host_structure *list, const void *state, contents *found) {
    static const misuse misuses[] = {
        {COOP__LIST_BAD_COUNT,
         "a kernel called coop_reserve with a negative count, or one of 2^32 or more"},
        {COOP__LIST_WRAPPED,
         "a counter of this list ran out of bits: push or pop less in one launch"},
        {COOP__LIST_PUSH_AND_POP,
         "one launch both popped from this list and pushed to it: use two lists"},
        {COOP__LIST_NOT_FLUSHED,
         "staged pushes were lost: the whole group must reach coop_stage_flush"},
        {0}};
    const coop__status *status = state;
    coop__error_state error = status->length.error;
    error.faults |= status->faults;
    *found = (contents){status->length.total, 0, offsetof(coop__status, length.total)};
    TRY(check_misuses(list->host, error.faults, misuses));
    if (error.faults & COOP__ERROR_TIMED_OUT || error.needed)
        TRY(check_inherited(list, error));
    if (error.faults & COOP__ERROR_FULL)
        return too_small(list, found->count);
    if (error.faults & COOP__LIST_BAD_INDEX)
        return fail(
            list->host, COOP_HOST_DEVICE_ERROR,
            "a kernel used an index outside this list, or outside the slots that it had reserved");
    return check_inherited(list, error);
}
