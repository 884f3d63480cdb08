// temp-rvalue.constant-fields: a call may change a `var` property, and only a `let` is safe.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

final class Holder<T> {
    let constant: T
    @exclusivity(unchecked) var variable: T
    init(_ constant: T, _ variable: T) {
        self.constant = constant
        self.variable = variable
    }

    @inline(never)
    func resetAndShow(_ value: T) {
        variable = constant
        show(value)
    }

    @inline(never)
    func showBoth() {
        resetAndShow(variable)
        resetAndShow(constant)
    }
}

func main() {
    let constant = Tracked("constant")
    func make() -> Holder<Tracked> { Holder(constant, Tracked("variable")) }
    make().showBoth()
}
main()
