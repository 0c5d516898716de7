# frozen_string_literal: true

# Allocates from seeded random stacks, and prints what caller_locations says of each, as JSON.
require 'json'
require 'probe'

NOTED = Queue.new
SIZES = Queue.new((1..100_000).to_a)

# Records its caller's stack, with the extension's function just inside each of its methods that has one.
def note
  frames = caller_locations(1).flat_map do |place|
    frame = [place.label, place.path, place.lineno]
    %w[call_back call_each].include?(place.base_label) ? [[place.base_label], frame] : [frame]
  end
  size = SIZES.pop
  NOTED << [size, frames]
  size
end

module Mixed
  def included_method(&rest)
    Probe.keep(note)
    rest.call
  end

  def self.module_method
    Probe.keep(note)
    yield
  end
end

class Größe
  include Mixed

  def initialize
    Probe.keep(note)
    yield if block_given?
  end

  def <<(other)
    'text' =~ /x/
    [1].each { [2].map { Probe.keep(note) && other.call } }
  end

  def rescuing
    raise 'planned'
  rescue RuntimeError
    Probe.keep(note)
    yield
  ensure
    Probe.keep(note)
  end

  def original
    Probe.keep(note)
    yield
  end
  alias renamed original

  define_method(:defined) { |&rest| Probe.keep(note) && rest.call }

  def self.define_later
    define_method(:defined_later) { |&rest| Probe.keep(note) && rest.call }
  end
  define_later
end

THING = Größe.new
WAYS = [
  ->(rest) { Größe.new(&rest) },
  ->(rest) { THING << rest },
  ->(rest) { THING.rescuing(&rest) },
  ->(rest) { THING.included_method(&rest) },
  ->(rest) { THING.renamed { rest.call } },
  ->(rest) { THING.defined(&rest) },
  ->(rest) { THING.defined_later(&rest) },
  ->(rest) { Mixed.module_method(&rest) },
  ->(rest) { Probe.call_back { Probe.keep(note) && rest.call } },
  ->(rest) { Probe.tail_call { Probe.keep(note) && rest.call } },
  ->(rest) { Probe.call_each([1]) { Probe.keep(note) && rest.call } },
  ->(rest) { 1.times { 1.tap { Probe.keep(note) && rest.call } } },
  ->(rest) { { a: 1 }.each_with_index { Probe.keep(note) && rest.call } },
  ->(rest) { Fiber.new { Probe.keep(note) && rest.call }.resume },
  ->(rest) { Class.new { def run = Probe.keep(note) && yield }.new.run(&rest) },
  ->(rest) { eval("Probe.keep(note)\nrest.call", binding, "made up #{rand(5)}.rb", rand(1..40)) }
].freeze

def descend(dice, depth)
  WAYS.sample(random: dice).call(proc { descend(dice, depth - 1) }) if depth.positive?
end

def work(seed)
  dice = Random.new(seed)
  250.times do |round|
    descend(dice, dice.rand(1..7))
    GC.compact if (round % 100).zero?
  end
end

threads = Array.new(3) { |seed| Thread.new { work(seed) } }
work(3)
threads.each(&:join)
puts JSON.generate(Array.new(NOTED.size) { NOTED.pop })
