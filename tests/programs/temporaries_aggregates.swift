// temp-rvalue.aggregates: a tuple that is also read as a whole must stay in one piece.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

@inline(never)
func showWhole<T>(_ pair: (T, T)) {
    let whole = pair
    describe(whole)
}

@inline(never)
func describe<T>(_ value: T) { print((value as? (Tracked, Tracked))?.1.name ?? "something else") }

@inline(never)
func showBoth<T>(_ pair: (T, T)) {
    show(pair.0)
    show(pair.1)
}

func main() {
    let tracked = Tracked("value")
    showBoth((tracked, tracked))
    showWhole((tracked, tracked))
}
main()
