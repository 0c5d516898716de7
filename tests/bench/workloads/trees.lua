-- Builds and drops trees of tables and strings, so the collector frees them in batches.
local function build(depth)
  if depth == 0 then return { name = "leaf" .. math.random(1000) } end
  return { build(depth - 1), build(depth - 1) }
end

math.randomseed(1)
local kept = {}
for round = 1, 400 do kept[round % 16] = build(11) end
print(#kept)
