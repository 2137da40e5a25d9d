// Particles in the unit square that push their neighbours away. Item i of each list is particle i.
#include <clcoop/list.h>
#include <clcoop/ragged.h>

// It tries all pairs. neighbours.py shows how cells make that quick for many points.
kernel void find_neighbours(COOP_LIST(const float2, positions), float radius,
                            COOP_RAGGED(int, neighbours)) {
    COOP_FOR_LIST (positions, i) {
        float2 own = coop_list_get(positions, i);
        for (int other = 0; other < coop_list_size(positions); other++)
            if (other != i && distance(own, coop_list_get(positions, other)) < radius)
                coop_ragged_push(neighbours, i, other);
    }
}

kernel void accelerate(COOP_LIST(const float2, positions), float radius,
                       COOP_LIST(const long, offsets), COOP_LIST(const int, neighbours),
                       COOP_LIST(float2, velocities)) {
    COOP_FOR_LIST (positions, i) {
        float2 own = coop_list_get(positions, i), force = 0;
        for (long at = coop_list_get(offsets, i); at < coop_list_get(offsets, i + 1); at++) {
            float2 away = own - coop_list_get(positions, coop_list_get(neighbours, at));
            force += away * (1 - length(away) / radius);
        }
        coop_list_at(velocities, i) = (coop_list_get(velocities, i) + force / 8) / 2;
    }
}

kernel void move(COOP_LIST(const float2, velocities), COOP_LIST(float2, positions),
                 COOP_LIST(int, lives)) {
    COOP_FOR_LIST (positions, i) {
        float2 moved = coop_list_get(positions, i) + coop_list_get(velocities, i);
        coop_list_at(positions, i) = clamp(moved, 0.0f, 1.0f);
        coop_list_at(lives, i) -= 1;
    }
}
