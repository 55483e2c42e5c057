// Spends its time in functions whose names are hard to demangle.
#include <array>
#include <cstddef>
#include <map>
#include <string>

namespace {
volatile std::size_t sink;
}

namespace shapes {
template <typename Item, std::size_t Count> struct Grid {
    std::array<Item, Count> items{};

    template <typename Visit> void each(Visit visit) const {
        for (const Item &item : items) {
            visit(item);
        }
    }
};
} // namespace shapes

int main() {
    const shapes::Grid<unsigned char, 4096> grid;
    std::map<std::string, int> counts;
    for (int round = 0; round < 20000; round++) {
        grid.each([](unsigned char item) { sink = sink + item; });
        counts[std::to_string(round % 500)]++;
    }
    return counts.empty();
}
