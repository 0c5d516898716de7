/* graph list|tree|table BLOCKS BYTES: links that many blocks in a shuffled order, prints "ready", and waits
 * for the end of stdin. A table is an array of chains whose nodes also point to a random other node. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *left, *right;
};

static struct node *volatile first, **volatile buckets;

static void link_table(struct node **nodes, size_t count)
{
    struct node **table = buckets = calloc(count / 2, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        *nodes[i] = (struct node){table[i % (count / 2)], nodes[(size_t)lrand48() % count]};
        table[i % (count / 2)] = nodes[i];
    }
}

int main(int word_count, char **words)
{
    size_t count = word_count == 4 ? strtoul(words[2], NULL, 10) : 0;
    if (count < 2)
        return 2;
    size_t bytes = strtoul(words[3], NULL, 10);
    struct node **nodes = calloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)lrand48() % (i + 1);
        nodes[i] = nodes[place];
        nodes[place] = calloc(1, bytes);
        ((volatile char *)nodes[place])[bytes - 1] = 0;
    }
    if (strcmp(words[1], "table") == 0) {
        link_table(nodes, count);
    } else {
        int is_list = strcmp(words[1], "list") == 0;
        for (size_t i = 1; i < count; i++)
            *(is_list ? &nodes[i - 1]->left
              : i % 2 ? &nodes[i / 2]->left
                      : &nodes[i / 2 - 1]->right) = nodes[i];
        first = nodes[0];
    }
    free(nodes);
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
