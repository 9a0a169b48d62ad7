// One element of a user's own layer. "code" has the accessors, and the user's function follows this text.
#include "include/kernel.glsl"
#include "code"

float users_function(int i);

void main() {
    int index = thread_index();
    if (index < p_threads) store_y(index, users_function(index));
}
