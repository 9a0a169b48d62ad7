// Each setting is one vec4 of the list that Painter.draw sends, as its bits.

uniform ivec4 words[8];

#define SETTING(index, name) const int name = index
#define VALUE(name) intBitsToFloat(words[name])
