// Each `hold_*` function keeps a lock for 50 ms after a thread in a `want_*` function has gone to sleep on it.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace store {
std::mutex table;
std::shared_mutex index;
}

static std::mutex queue;
static std::condition_variable filled;

static std::thread contend(void (*want)()) {
    static std::atomic<pid_t> sleeper;
    sleeper = 0;
    std::thread thread([=] { sleeper = gettid(), want(); });
    for (long number = 0; number != SYS_futex; usleep(1000))
        std::ifstream("/proc/" + std::to_string(sleeper) + "/syscall") >> number;
    usleep(50000);
    return thread;
}

void want_table() { std::lock_guard guard(store::table); }
void want_to_read() { std::shared_lock guard(store::index); }

void want_work() {
    std::unique_lock guard(queue);
    filled.wait(guard);
}

std::thread hold_table() {
    std::lock_guard guard(store::table);
    return contend(want_table);
}

std::thread hold_index() {
    std::unique_lock guard(store::index);
    return contend(want_to_read);
}

int main() {
    hold_table().join();
    hold_index().join();
    std::thread idle = contend(want_work);
    filled.notify_one();
    idle.join();
}
