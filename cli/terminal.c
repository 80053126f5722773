#include "terminal.h"
#include "support.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define TAKE_SCREEN "\033[?1049h\033[?25l"
#define RETURN_SCREEN "\033[?25h\033[?1049l"

static struct termios usual;
static bool has_keys;
static volatile sig_atomic_t is_open;

/* This and the next are safe in a signal handler. */
static void take_screen(void) {
    struct termios keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    if (has_keys) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    is_open = write(STDOUT_FILENO, TAKE_SCREEN, strlen(TAKE_SCREEN)) > 0;
}

void terminal_close(void) {
    if (!is_open) return;
    if (has_keys) tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    is_open = write(STDOUT_FILENO, RETURN_SCREEN, strlen(RETURN_SCREEN)) < 0;
}

/* Each but SIGWINCH then does what it usually does. Only a stopped command comes back. */
static void on_signal(int number) {
    if (number == SIGWINCH) return;
    struct sigaction ours;
    bool was_open = is_open;
    terminal_close();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(number);
    sigaction(number, &ours, NULL);
    if (was_open) take_screen();
}

void terminal_open(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER};
    has_keys = tcgetattr(STDIN_FILENO, &usual) == 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++) sigaction(signals[i], &action, NULL);
    before_failing = terminal_close;
    take_screen();
}

terminal_size terminal_measure(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (terminal_size){size.ws_row ? size.ws_row : 24, size.ws_col ? size.ws_col : 80};
}

/* Prints what fits in `columns`, and returns how many are left. */
static size_t print_clipped(const char *text, size_t size, size_t columns) {
    for (size_t length; size; text += length, size -= length) {
        wchar_t character;
        length = mbrtowc(&character, text, size, &(mbstate_t){0});
        size_t width = length <= size ? (size_t)wcwidth(character) : 1;
        if (length > size) length = 1;
        if (width > columns) break;
        columns -= width;
        fwrite(text, 1, length, stdout);
    }
    return columns;
}

void terminal_show(const char *lines) {
    terminal_size size = terminal_measure();
    for (size_t row = 1; row <= size.rows; row++) {
        bool heading = *lines == TERMINAL_HEADING;
        size_t length = strcspn(lines += heading, "\n");
        printf("\033[%zu;1H%s", row, heading ? "\033[7m" : "");
        size_t left = print_clipped(lines, length, size.columns);
        if (heading)
            printf("%*s\033[m", (int)left, "");
        else if (left)
            fputs("\033[K", stdout);
        lines += length + (lines[length] == '\n');
    }
    fflush(stdout);
}

double terminal_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

enum terminal_event terminal_wait(double until_ms) {
    enum { LONGEST_POLL_MS = 60000 };
    double left = until_ms - terminal_now();
    struct pollfd keys = {.fd = is_open && has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    int ready = poll(&keys, 1, left < 0 ? 0 : left > LONGEST_POLL_MS ? LONGEST_POLL_MS : (int)left);
    char key;
    if (ready > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q'))
        return TERMINAL_QUIT;
    return ready == 0 && left <= LONGEST_POLL_MS ? TERMINAL_TIME_IS_UP : TERMINAL_REDRAW;
}
