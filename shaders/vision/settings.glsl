// Each setting is one vec4 of the list that Painter.draw sends, as its bits.

#define SETTING(index, name) layout(location = index) uniform ivec4 name
#define VALUE(name) intBitsToFloat(name)
