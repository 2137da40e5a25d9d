#include <clcoop/heap.h>
#include <clcoop/ragged.h>

// A vertex's edges lie in one block of the heap, in no order.
typedef struct {
    coop_ref edges;
    int degree, room;
} vertex;

// Moves the edges to a block of another size. If the heap is full, they stay where they are.
static bool resize(COOP_HEAP(heap), vertex *own, int room) {
    coop_ref moved = room > 0 ? coop_malloc(heap, room * sizeof(int)) : COOP_NULL;
    if (room > 0 && moved == COOP_NULL)
        return false;
    global int *from = coop_deref(heap, own->edges), *to = coop_deref(heap, moved);
    for (int edge = 0; edge < own->degree; edge++)
        to[edge] = from[edge];
    coop_free(heap, own->edges);
    own->edges = moved;
    own->room = room;
    return true;
}

// The edge's place, or the degree if there is none.
static int place_of(COOP_HEAP(heap), const vertex *own, int head) {
    global int *heads = coop_deref(heap, own->edges);
    int place = 0;
    while (place < own->degree && heads[place] != head)
        place++;
    return place;
}

// Each work-item makes one vertex's changes, in order. A change of h >= 0 inserts the edge to h,
// and one of ~h deletes it.
kernel void update(COOP_HEAP(heap), global vertex *vertices, global const long *starts,
                   global const int *changes) {
    int v = get_global_id(0);
    vertex own = vertices[v];
    for (long change = starts[v]; change < starts[v + 1]; change++) {
        bool inserts = changes[change] >= 0;
        int head = inserts ? changes[change] : ~changes[change];
        int place = place_of(COOP_HEAP_ARG(heap), &own, head);
        if (inserts && place == own.degree) {
            if (own.degree < own.room || resize(COOP_HEAP_ARG(heap), &own, max(4, 2 * own.room)))
                ((global int *)coop_deref(heap, own.edges))[own.degree++] = head;
        } else if (!inserts && place < own.degree) {
            global int *heads = coop_deref(heap, own.edges);
            heads[place] = heads[--own.degree];
            if (4 * own.degree < own.room)
                resize(COOP_HEAP_ARG(heap), &own, own.degree ? own.room / 2 : 0);
        }
    }
    vertices[v] = own;
}

kernel void export_edges(COOP_HEAP(heap), global const vertex *vertices, COOP_RAGGED(int, out)) {
    int v = get_global_id(0);
    global int *heads = coop_deref(heap, vertices[v].edges);
    for (int edge = 0; edge < vertices[v].degree; edge++)
        coop_ragged_push(out, v, heads[edge]);
}
