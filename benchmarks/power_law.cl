// Draws the edges of an R-MAT graph (Chakrabarti, Zhan and Faloutsos), with Graph500's weights.

// SplitMix64, as a fraction.
static float draw(ulong seed) {
    ulong bits = (seed + 1) * 0x9e3779b97f4a7c15ul;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ul;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebul;
    return (bits >> 40) * 0x1p-24f;
}

kernel void draw_edges(int power, global const int *names, global int *ends) {
    int tail = 0, head = 0;
    for (int bit = 0; bit < power; bit++) {
        float quarter = draw(get_global_id(0) * 32 + bit);
        tail = 2 * tail + (quarter >= 0.76f);
        head = 2 * head + (quarter >= 0.95f || (quarter >= 0.57f && quarter < 0.76f));
    }
    ends[get_global_id(0)] = names[tail];
    ends[get_global_size(0) + get_global_id(0)] = names[head];
}
