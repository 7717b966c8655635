// A program that uses the context switch, and in which the CPU appears to have a shadow stack.

#include "weft/stack/context.h"

bool HasShadowStack() asm("__wrap_weft_has_shadow_stack");
bool HasShadowStack() { return true; }

int main() { weft::FloatingPointState::Read().Install(); }
