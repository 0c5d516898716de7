# Counts generated words in hashes, and drops each count when it is sorted.
use strict;
use warnings;

srand 1;
my $total = 0;
for (1 .. 12) {
    my %by_word;
    for (1 .. 40_000) {
        my $line = join ' ', map { sprintf 'w%x', rand 30_000 } 1 .. 4;
        push @{ $by_word{$1} }, length $line while $line =~ /(\w+)/g;
    }
    $total += @{ $by_word{$_} } for sort keys %by_word;
}
print "$total\n";
