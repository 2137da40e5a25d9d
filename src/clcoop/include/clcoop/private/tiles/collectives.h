// The collectives of group.h for COOP__PASS_OP, under its name and _group.
#define COOP_GROUP_NAME OP(_group)
#define COOP_GROUP_TYPE OP(_value)
#define COOP_GROUP_OP(a, b) OP(_combine)(a, b)
#define COOP_GROUP_IDENTITY OP(_identity)()
#include <clcoop/group.h>
