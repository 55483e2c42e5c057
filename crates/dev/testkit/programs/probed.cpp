// Overloads, a method, a base class and a template, to put probes in.
#include <cstdio>

namespace shapes {
struct Base {
    long id = 3;
};

struct Box : Base {
    int side = 5;
    __attribute__((noinline)) int grown(int by) const { return side + by; }
};

__attribute__((noinline)) int area(int side) { return side * side; }
__attribute__((noinline)) int area(int side, const Box &box) { return side * box.side; }
template <class T> __attribute__((noinline)) T same(T value) { return value + value; }
} // namespace shapes

int main(int argc, char **)
{
    shapes::Box box;
    std::printf("%ld %d\n", box.id, box.grown(argc) + shapes::area(argc + 1) + shapes::area(argc + 2, box) + shapes::same(argc + 3));
}
