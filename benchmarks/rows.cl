// The example's search, for PyOpenCL's ListOfListsBuilder. It follows neighbour_search.cl.
void generate(LIST_ARG_DECL USER_ARG_DECL index_type i) {
    float4 point = points[i];
    FOR_EACH_NEIGHBOUR (j, i) {
        APPEND_neighbours(j);
    }
}
