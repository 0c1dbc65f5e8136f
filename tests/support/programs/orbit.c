/* orbit LINES MEGABYTES GATE: prints LINES lines, each of which depends on all that went before.
 *
 * It goes at a walk, and never prints the last line, until the file GATE exists. So a test decides
 * how long it lives, and its output is the same however long that is. Each start from the top adds a
 * line to GATE.starts.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t state = 88172645463325252u;

static uint64_t next(void) {
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static void note_start(const char *gate) {
    char path[4096];
    snprintf(path, sizeof path, "%s.starts", gate);
    FILE *starts = fopen(path, "a");
    if (!starts || fputs("start\n", starts) < 0 || fclose(starts)) exit(3);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    long lines = atol(argv[1]);
    size_t words = (size_t)atol(argv[2]) << 17;
    uint64_t *memory = malloc(words * sizeof *memory), sum = 0;
    FILE *journal = fopen("journal", "a");
    if (!memory || !journal) return 3;
    note_start(argv[3]);
    for (size_t i = 0; i < words; i++) memory[i] = next();
    for (long line = 1; line <= lines; line++) {
        if (access(argv[3], F_OK)) usleep(20000);
        while (line == lines && access(argv[3], F_OK)) usleep(20000);
        for (int i = 0; i < 1000; i++) sum += memory[next() % words] ^= sum;
        printf("%ld %016llx\n", line, (unsigned long long)sum);
        fprintf(journal, "%ld\n", line);
        if (line % 3 == 0) fflush(NULL); /* so an image holds some lines only in its buffers */
    }
    return 0;
}
