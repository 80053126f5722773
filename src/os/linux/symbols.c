/* The names in a module, from addr2line. */
#include "os/debug.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* With an empty environment, so that it neither loads Tarn nor asks a debuginfod server. */
static bool spawn(char *const *words, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) return false;
    bool started =
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawnp(child, words[0], &actions, NULL, words, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

static bool read_line(FILE *stream, char **line, size_t *room) {
    if (getline(line, room, stream) <= 0) return false;
    (*line)[strcspn(*line, "\n")] = 0;
    return true;
}

static bool has_symbol_table(const char *path) {
    ElfW(Ehdr) header;
    ElfW(Shdr) section = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    if (pread(file, &header, sizeof header, 0) != sizeof header) header.e_shnum = 0;
    for (size_t i = 0; i < header.e_shnum && section.sh_type != SHT_SYMTAB; i++)
        if (pread(file, &section, sizeof section, (off_t)(header.e_shoff + i * sizeof section)) <=
            0)
            break;
    close(file);
    return section.sh_type == SHT_SYMTAB;
}

/* In a stripped module addr2line names the nearest exported function, however far away it ends. */
static bool is_in_exported_function(uintptr_t address) {
    Dl_info info;
    return dladdr((void *)address, &info) && info.dli_sname;
}

/* Each offset is echoed, and followed by pairs of lines with question marks for what is unknown. */
static void read_answers(FILE *stream, const struct os_module *module, const uintptr_t *offsets,
                         size_t count, os_symbol_found *found, void *context) {
    char *function = NULL, *line = NULL;
    size_t function_room = 0, line_room = 0, echoed = 0;
    bool stripped = !has_symbol_table(module->path);
    while (read_line(stream, &function, &function_room)) {
        if (strncmp(function, "0x", 2) == 0) {
            echoed++;
            continue;
        }
        if (!echoed || echoed > count || !read_line(stream, &line, &line_room)) break;
        char *remark = strstr(line, " (discriminator"), *colon;
        if (remark) *remark = 0;
        bool has_line = (colon = strrchr(line, ':')) && colon[1] >= '1' && colon[1] <= '9';
        bool right =
            has_line || !stripped || is_in_exported_function(module->bias + offsets[echoed - 1]);
        if (right && *function != '?') found(echoed - 1, function, has_line ? line : NULL, context);
    }
    free(function);
    free(line);
}

void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context) {
    enum { FIXED_WORDS = 4 };
    struct command {
        const char *words[FIXED_WORDS + SYMBOLISE_MOST + 1];
        char numbers[SYMBOLISE_MOST][20];
    } *command = calloc(1, sizeof *command);
    int ends[2], cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling); /* or the report would be lost */
    if (command && pipe2(ends, O_CLOEXEC) == 0) {
        memcpy((void *)command->words, (const char *[]){"addr2line", "-afiC", "-e", module->path},
               FIXED_WORDS * sizeof(char *));
        for (size_t i = 0; i < count; i++) {
            snprintf(command->numbers[i], sizeof *command->numbers, "%" PRIxPTR, offsets[i]);
            command->words[FIXED_WORDS + i] = command->numbers[i];
        }
        pid_t child;
        bool started = spawn((char *const *)command->words, ends[1], &child);
        close(ends[1]);
        FILE *stream = fdopen(ends[0], "r");
        if (stream) read_answers(stream, module, offsets, count, found, context);
        stream ? fclose(stream) : close(ends[0]);
        while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    pthread_setcancelstate(cancelling, NULL);
    free(command);
}
