/* Makes a plain tree act like resctrl, for LD_PRELOAD.
 *
 * A new monitoring group is one of the directories in $HOME/spare, which stand for the CPU's monitoring ids. One
 * that is removed goes to $HOME/removed, under its name.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_GROUPS = 16 };

int mkdir(const char *path, mode_t mode) {
    if (!strstr(path, "/mon_groups/")) {
        return mkdirat(AT_FDCWD, path, mode);
    }
    for (int id = 0; id < MOST_GROUPS; id++) {
        char spare[PATH_MAX];
        snprintf(spare, sizeof spare, "%s/spare/%d", getenv("HOME"), id);
        if (rename(spare, path) == 0) {
            return 0;
        }
    }
    errno = ENOSPC;
    return -1;
}

int rmdir(const char *path) {
    if (!strstr(path, "/mon_groups/")) {
        return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
    }
    char removed[PATH_MAX];
    snprintf(removed, sizeof removed, "%s/removed%s", getenv("HOME"), strrchr(path, '/'));
    return rename(path, removed);
}
