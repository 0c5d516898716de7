// For the HTML report: names that differ between raw and simplified stacks, and that are no plain regexes.
#include <string>

static char text[5001];

[[gnu::noipa]] std::string *copy_text(char *from, char *to)
{
    return new std::string(from, to);
}

[[gnu::noipa]] char *reserve(int bytes)
{
    char *volatile block = new char[bytes];
    return block;
}

int main()
{
    static void *volatile kept[2];
    kept[0] = copy_text(text, text + 5000);
    kept[1] = reserve(20000);
    return !kept[0];
}
