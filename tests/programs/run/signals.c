/* Prints the number of each signal that arrives, until SIGRTMAX. With an argument it leaves its process
 * group. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (argc > 1)
        setpgid(0, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX;)
        printf("%d\n", number);
    return 0;
}
