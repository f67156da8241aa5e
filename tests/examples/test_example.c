/* examples/fit, run on files as its users have them. */
#define _DEFAULT_SOURCE
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"

enum { OUTPUT = 4096 };

/* What the example prints for this file, which it must take or refuse as `succeeds` says. */
static const char *run_on(const char *csv, bool succeeds) {
    char self[PATH_MAX] = "", program[PATH_MAX + 32], *output = scratch(OUTPUT, 1);
    ck_assert(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    (void)snprintf(program, sizeof program, "%s/../examples/fit", dirname(self));
    FILE *input = tmpfile(), *log = tmpfile();
    if (!input || !log || fputs(csv, input) < 0 || fseek(input, 0, SEEK_SET) != 0) abort();
    pid_t child = fork();
    if (child == 0) {
        if (dup2(fileno(input), STDIN_FILENO) >= 0 && dup2(fileno(log), STDOUT_FILENO) >= 0 &&
            dup2(fileno(log), STDERR_FILENO) >= 0)
            execl(program, "fit", "/dev/stdin", "gaussian", "cpu", (char *)NULL);
        _exit(127);
    }
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child);
    ck_assert(pread(fileno(log), output, OUTPUT - 1, 0) > 0);
    (void)fclose(input);
    (void)fclose(log);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == !succeeds, "%s", output);
    return output;
}

TEST(the_example_skips_row_labels) {
    const char *expected = run_on("y,x\n1,0\n4,1\n2,2\n7,3\n", true);
    static const char *const files[] = {
        ",y,x\n0,1,0\n1,4,1\n2,2,2\n3,7,3\n",
        "\"\",\"y\",\"x\"\r\n\"a\",1,0\r\n\"b\",4,1\r\n\"c\",2,2\r\n\"d\",7,3\r\n",
        "\xEF\xBB\xBF;y;x\n0;1;0\n1;4;1\n2;2;2\n3;7;3\n",
        ",Unnamed: 0,y,x\n0,5,1,0\n1,6,4,1\n2,7,2,2\n3,9,7,3\n"};
    for (int k = 0; k < 4; k++) ck_assert_str_eq(run_on(files[k], true), expected);
}

TEST(the_example_keeps_the_digits_of_any_estimate) {
    ck_assert(strstr(run_on("y,x\n1,0\n4,1e12\n2,2e12\n7,3e12\n", true), " 1.6e-12 "));
    ck_assert(strstr(run_on("y,x\n1,0\n4,1e-15\n2,2e-15\n7,3e-15\n", true), " 1.6e+15 "));
}

TEST(the_example_refuses_what_is_no_number) {
    ck_assert(strstr(run_on(",y,x\n0,1,0\n1,4,?\n2,2,2\n", false), "line 3, column x: \"?\""));
    ck_assert(strstr(run_on("y,,x\n1,0,0\n4,1,1\n", false), "column 2 of /dev/stdin has no name"));
}
