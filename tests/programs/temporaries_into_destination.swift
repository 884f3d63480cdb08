// temp-rvalue.into-destination: a value cannot be built in a destination that is still being read.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

struct Pair<T> {
    var first: T
    var second: T
}

@inline(never)
func swapped<T>(_ pair: Pair<T>) -> Pair<T> { Pair(first: pair.second, second: pair.first) }

@inline(never)
func reverse<T>(_ pair: inout Pair<T>) { pair = swapped(pair) }

@inline(never)
func reverseTwice<T>(_ pair: inout Pair<T>) {
    let original = pair
    pair = Pair(first: pair.second, second: pair.first)
    show(pair.first)
    pair = original
}

func main() {
    let (one, two) = (Tracked("one"), Tracked("two"))
    var pair = Pair(first: one, second: two)
    reverse(&pair)
    reverseTwice(&pair)
    show(pair.first)
    show(pair.second)
}
main()
