// Soft spheres of diameter 1 in a channel. A particle is its position, and then its velocity.
#include <clcoop/list.h>

// The push on a sphere from one that lies `away` behind it, or from anything `reach` away.
static float2 repulsion(float2 away, float reach) {
    float squared = dot(away, away);
    bool touches = 0 < squared && squared < reach * reach;
    return touches ? STIFFNESS * (reach * rsqrt(squared) - 1) * away : 0;
}

// `binned` is in the order of the cells, which are numbered column by column. So the three cells
// of a column that a sphere can reach into are one range of it.
static float2 neighbours_force(COOP_LIST(const float4, binned), global const long *starts,
                               int2 cells, float2 place) {
    int2 own = clamp(convert_int2(place), (int2)0, cells - 1);
    int2 low = max(own - 1, 0), high = min(own + 1, cells - 1);
    float2 force = 0;
    for (int column = low.x; column <= high.x; column++) {
        int end = starts[column * cells.y + high.y + 1];
        for (int other = starts[column * cells.y + low.y]; other < end; other++)
            force += repulsion(place - coop_list_get(binned, other).lo, 1);
    }
    return force;
}

// Each sphere adds its forces up in a fixed order, so every run gives the same bits.
kernel void advance(COOP_LIST(const float4, binned), global const long *starts, int2 cells,
                    COOP_LIST(float4, particles)) {
    COOP_FOR_LIST (binned, i) {
        float2 place = coop_list_get(binned, i).lo, velocity = coop_list_get(binned, i).hi;
        float2 force = neighbours_force(COOP_LIST_ARG(binned), starts, cells, place);
        force += repulsion(place - cells.y / 2.0f, cells.y / 8.0f);              // the pillar
        force.y += STIFFNESS * (clamp(place.y, 0.5f, cells.y - 0.5f) - place.y); // the walls
        force += DRAG * ((float2)(1, 0) - velocity);                             // the stream
        velocity += TIME_STEP * force;
        coop_list_at(particles, i) = (float4)(place + TIME_STEP * velocity, velocity);
    }
}
