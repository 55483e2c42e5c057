/* Shares its time among eight functions, in no fixed order. Usage: mix FACTOR, where `first` has that many times
   the work of each other one. */
#include <stdlib.h>

#define WORK(name)                                                                                           \
    __attribute__((aligned(64))) void name(long rounds) {                                                    \
        for (volatile long i = 0; i < rounds; i++) {                                                         \
        }                                                                                                    \
    }

WORK(first) WORK(second) WORK(third) WORK(fourth) WORK(fifth) WORK(sixth) WORK(seventh) WORK(eighth)

int main(int argc, char **argv) {
    void (*const works[])(long) = {first, second, third, fourth, fifth, sixth, seventh, eighth};
    const long factor = argc > 1 ? atol(argv[1]) : 1;
    for (int i = 0; i < 40000; i++) {
        const int choice = rand() % 8;
        works[choice](choice == 0 ? 5000 * factor : 5000);
    }
    return 0;
}
