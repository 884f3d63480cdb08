// A call can replace a variable through a non-escaping closure, but only while the closure exists.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

@inline(never) func callAndShow(_ body: () -> Void, _ token: Token) {
    body()
    show(token)
}

@inline(never) func visit(_ slot: inout Token) {
    show(slot)
    callAndShow({ slot = Token("second") }, slot)
    show(slot)
}

func run() {
    var slot = Token("first")
    visit(&slot)
}

run()
