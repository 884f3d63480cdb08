// A tuple of copies may borrow only while every one of its sources keeps its value.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

@inline(never) func showBoth(_ pair: (Token, Token)?) {
    show(pair!.0)
    show(pair!.1)
}

@inline(never) func unchanged(_ left: inout Token, _ right: inout Token) {
    showBoth((left, right))
}

@inline(never) func replaced(_ left: inout Token, _ right: inout Token) {
    let pair: (Token, Token)? = (left, right)
    right = Token("third")
    showBoth(pair)
}

func run() {
    var left = Token("first")
    var right = Token("second")
    unchanged(&left, &right)
    replaced(&left, &right)
    right = left
}

run()
