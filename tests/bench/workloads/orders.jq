# Builds orders, writes and parses them, and sums them by customer.
[range(100000) | {id: ., customer: "c\(. * 7919 % 5003)", items: [range(. % 4) | {price: (. + 1)}]}]
| tojson | fromjson | group_by(.customer) | map([.[].items[].price] | add) | add
