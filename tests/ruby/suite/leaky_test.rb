# frozen_string_literal: true

require 'minitest/autorun'
require 'probe'

class LeakyTest < Minitest::Test
  def test_block
    Probe.leak_block(101)
  end

  def test_xmalloc
    [1].each { Probe.leak_xmalloc(202) }
  end

  def test_wrapper
    Thread.new { 1 }.join
    Probe.wrap_block(303)
  end

  def test_struct
    Probe::Made.new
  end

  def test_untyped
    Probe.make_untyped
  end

  def test_nothing
    Probe.keep(404)
  end
end
