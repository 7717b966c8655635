#include "weft/tests/linking/checks.h"

int main() { RunChecks(); }
