// swift-tools-version:5.9
import PackageDescription

let package = Package(
    name: "channel",
    targets: [.target(name: "Channel")]
)
