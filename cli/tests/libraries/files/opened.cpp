// Two threads may print at once, and fill the caches of one facet.
#include <iostream>
#include <locale>
#include <string>

extern "C" void store(int *place) {
    std::cout << std::string("a text") << std::endl;
    *place = std::use_facet<std::ctype<char>>(std::locale()).narrow('q', 0);
}
