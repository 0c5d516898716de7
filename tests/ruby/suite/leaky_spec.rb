# frozen_string_literal: true

require 'probe'

RSpec.describe Probe do
  it 'leaks' do
    Probe.leak_block(101)
  end

  it 'does not leak' do
    expect(Probe.wrap_and_free(60)).not_to be_nil
  end
end
