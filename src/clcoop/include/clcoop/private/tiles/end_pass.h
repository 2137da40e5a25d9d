// Undefines the parameters of a pass, so that another may follow.
#undef COOP__PASS_NAME
#undef COOP__PASS_OP
#undef COOP__PASS_PARAMETERS
#undef COOP__PASS_JOB
#undef COOP__PASS_BEGIN
#undef COOP__PASS_PREFETCH
#undef COOP__PASS_OWN_TOTAL
#undef COOP__PASS_LOAD_CHUNK
#undef COOP__PASS_OUTPUT
#undef COOP__PASS_IS_ONE_LAUNCH
#undef COOP__PASS_EMPTY_TOTAL
#undef COOP__PASS_FIRST_TILE
#undef COOP__PASS_RANGE_TOTAL
