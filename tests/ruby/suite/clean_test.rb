# frozen_string_literal: true

require 'json'
require 'minitest/autorun'
require 'probe'
require 'time'
require 'zlib'

class CleanTest < Minitest::Test
  KEPT = Probe.wrap_and_free(50)

  def test_extension
    Probe.keep(100)
    100.times { Probe.wrap_and_free(60) }
    Probe.call_back { assert_match(/b+/, "ab#{'c' * 1000}") }
  end

  def test_library
    assert_equal [1], Thread.new { JSON.parse(Zlib.inflate(Zlib.deflate('[1]'))) }.value
    assert_equal 2020, Fiber.new { Time.parse('2020-01-01').year }.resume
  end
end
