// destroy-hoisting.closure-captures: a destroy must stop at the call of a closure that captures its
// storage, and not only where the closure is made.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

@inline(never)
func run(_ body: () -> Void) { body() }

@inline(never)
func replace<T>(_ value: inout T, by other: T) {
    run { show(value) }
    value = other
}

func main() {
    var value = Tracked("old")
    let other = Tracked("new")
    replace(&value, by: other)
    show(value)
}
main()
