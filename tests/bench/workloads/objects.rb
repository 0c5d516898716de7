# frozen_string_literal: true

# Builds many objects, as an application's request handlers do, and keeps some.
require 'json'

Line = Struct.new(:product, :amount, :price)

class Order
  def initialize(number)
    @number = number
    @lines = Array.new(4) { |place| Line.new("product #{(number * place) % 997}", place + 1, number % 50) }
  end

  def to_h
    { number: @number, total: @lines.sum { _1.amount * _1.price }, products: @lines.map(&:product).sort }
  end
end

def handle(recent, number)
  order = recent[number % 20_000] = Order.new(number)
  JSON.parse(JSON.generate(order.to_h))['products'].join(', ').upcase.size
end

recent = {}
puts((1..200_000).sum { handle(recent, _1) })
