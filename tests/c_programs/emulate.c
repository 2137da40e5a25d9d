// The C host, with a way to have it take its device for another vendor's.
#include <clcoop/host.c>

void emulate_vendor(coop_host *host, const char *vendor);
void emulate_vendor(coop_host *host, const char *vendor) {
    snprintf(host->vendor, sizeof host->vendor, "%s", vendor);
}
