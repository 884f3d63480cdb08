// A variable that holds a copy may borrow only while its source keeps the value.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

@inline(never) func unchanged(_ slot: inout Token) {
    let saved = slot
    show(saved)
}

@inline(never) func replaced(_ slot: inout Token) {
    let saved = slot
    slot = Token("second")
    show(saved)
}

func run() {
    var slot = Token("first")
    unchanged(&slot)
    replaced(&slot)
}

run()
