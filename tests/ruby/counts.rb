# frozen_string_literal: true

# Keeps some objects across compaction, and prints ObjectSpace's count of each class, and their slots' size.
require 'json'
require 'objspace'

class Kept; end
class Dropped; end

class Wide
  def initialize
    @a = @b = @c = @d = @e = @f = @g = 1
  end
end
Pair = Struct.new(:left, :right)

def fill(round)
  Array.new(30_000) { |number| [Kept, Wide, Pair, Dropped][(number + round) % 4].new }
end

Wide.new # its class learns how wide its objects are
KEPT = []
Thread.new do # no stack is left to hold garbage
  3.times do |round|
    KEPT.concat(fill(round).grep_v(Dropped).select { rand < 0.2 })
    GC.compact
    KEPT.select! { rand < 0.7 }
  end
end.join
2.times { GC.start }
puts JSON.generate(moved: GC.stat(:total_moved_objects),
                   kept_bytes: ObjectSpace.memsize_of(KEPT.grep(Kept).first),
                   counts: [Kept, Wide, Pair, Dropped].to_h { [_1, ObjectSpace.each_object(_1).count] })
