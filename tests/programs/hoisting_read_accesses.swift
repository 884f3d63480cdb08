// destroy-hoisting.read-accesses: a copy of one field cannot stand for the destroy of both.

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
func firstAfterSwap<T>(_ make: () -> T, _ replacement: T) -> T {
    var pair = Pair(first: replacement, second: make())
    change(&pair, replacement)
    return pair.first
}

@inline(never)
func change<T>(_ pair: inout Pair<T>, _ replacement: T) { pair.first = replacement }

func main() {
    let kept = Tracked("kept")
    show(firstAfterSwap({ Tracked("second") }, kept))
}
main()
